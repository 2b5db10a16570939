"""A table with a column of every type, holding the values at which readers and writers go wrong."""

COLUMNS = {
    "boolean": [True, False, True],
    "int": [-(2**31) + 100, 2**31 - 1, 0],
    "long": [-(2**63) + 100, 2**63 - 1, -1],
    "float": ["NaN", "-0.0", "1.5"],
    "double": ["-Infinity", "0.0", "4.9E-324"],
    "decimal(9, 2)": ["-9999999.99", "0.01", "9999999.99"],
    "decimal(18, 6)": ["-999999999999.999999", "0.000001", "1"],
    "decimal(38, 10)": ["-9999999999999999999999999999.9999999999", "0.0000000001", "12345678901234567890.5"],
    "date": ["0001-01-03", "1969-12-31", "9999-12-31"],
    "timestamp": ["1969-12-30T23:59:58.999999", "9999-12-31T23:59:59.999999", "1600-01-01T00:00:00"],
    "timestamptz": ["1969-12-30T23:59:58.000001Z", "2024-02-29T12:00:00Z", "9999-12-31T00:00:00Z"],
    "string": ["", "é€𝄞 and more than sixteen characters \U0010ffff", "a/b=c %20#'"],
    "uuid": [
        f"{start}-0000-0000-{end}-000000000001"
        for start, end in (("0" * 8, "ffff"), ("f" * 8, "0000"), ("7" * 8, "8000"))
    ],
    "fixed[3]": ["000000", "ffffff", "80007f"],
    "binary": ["", "ff" * 20, "00017f80"],
}
BEYOND_SPARK = {"time": ["00:00:00", "23:59:59.999999", "12:30:00"]}
NANOSECONDS = {
    "timestamp_ns": ["1969-12-30T23:59:58.999999999", "2262-04-11T23:47:16.854775807", "2024-01-01T00:00:00.000000001"],
    "timestamptz_ns": ["1969-12-30T23:59:58.000000001Z", "2024-01-01T00:00:00.123456789Z", "1700-01-01T00:00:00Z"],
}


def field(number, name, kind, required=False):
    return {"id": number, "name": name, "type": kind, "required": required}


def list_of(number, element):
    return {"type": "list", "element-id": number, "element": element, "element-required": False}


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


NESTED = {
    "point": (
        struct_of(field(201, "x", "double"), field(202, "inner", struct_of(field(203, "tag", "string")))),
        [{"x": "1.5", "inner": {"tag": "a"}}, {"x": None, "inner": None}, {"x": "NaN", "inner": {"tag": None}}],
    ),
    "tags": (list_of(204, "string"), [["a", None, ""], [], ["b"]]),
    "events": (
        list_of(205, struct_of(field(206, "at", "timestamptz"), field(207, "parts", list_of(208, "int")))),
        [[{"at": "2024-01-01T00:00:00Z", "parts": [1, None]}, None], [{"at": None, "parts": []}], []],
    ),
    "prices": (
        {
            "type": "map",
            "key-id": 209,
            "key": "int",
            "value-id": 210,
            "value": "decimal(9, 2)",
            "value-required": False,
        },
        [[[1, "1.50"], [2, None]], [], [[-1, "0.00"]]],
    ),
}


def column_name(kind):
    return "c_" + "".join(c for c in kind if c.isalnum())


def fields_and_rows(primitives, nested=None, count=8):
    """The schema's fields, and rows that cycle through each column's values and a null."""
    columns = {column_name(kind): (kind, values) for kind, values in primitives.items()} | (nested or {})
    fields = [
        field(1, "id", "long", True),
        *(field(n, name, kind) for n, (name, (kind, _)) in enumerate(columns.items(), 2)),
    ]
    rows = [
        {"id": number} | {name: [*values, None][number % 4] for name, (_, values) in columns.items()}
        for number in range(count)
    ]
    return fields, rows
