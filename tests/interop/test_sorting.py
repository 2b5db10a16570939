import pytest

from tests.interop.every_type import COLUMNS, NESTED, column_name, fields_and_rows


def test_an_order_that_spark_declares_is_the_order_that_spark_finds(each_judge):
    table = each_judge.create("id bigint, name string, score double", version=3)
    scores = "element_at(array(double('nan'), 1.5, NULL, -2.0, double('inf')), int(id % 5) + 1)"
    table.sql(f"INSERT INTO {{t}} SELECT id, nullif(string(id % 13), '7'), {scores} FROM range(0, 200, 1, 5)")
    order = "score DESC NULLS FIRST, name NULLS LAST, id"
    table.sql(f"ALTER TABLE {{t}} WRITE ORDERED BY bucket(3, id), {order}")
    before = table.lineage()

    table.ours.compact(rewrite_all=True)

    place = f"row_number() OVER (ORDER BY files.system.bucket(3, id), {order}) - 1"
    assert table.rows("id, _pos") == table.rows(f"id, {place}")
    assert (table.sql("SELECT sort_order_id FROM {t}.data_files"), table.lineage()) == ([(1,)], before)


@pytest.mark.parametrize("how", ["sort", "zorder"])
def test_every_type_survives_as_a_key_and_beside_one(judge, how):
    fields, rows = fields_and_rows(COLUMNS, NESTED, count=16)
    table = judge.create_from_json(fields, version=2)
    table.append(rows[:8], rows[8:])
    before, names = table.core_rows(), list(map(column_name, COLUMNS))
    for start in range(0, len(names), 4):
        table.ours.compact(rewrite_all=True, verify="content", **{how: ", ".join(names[start : start + 4])})
    assert table.core_rows() == before
