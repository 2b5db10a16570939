"""Catalogs as PyIceberg configures them, in `.pyiceberg.yaml` and `PYICEBERG_*`. Importing this takes half a second."""

from typing import Any

from pyiceberg.catalog import Catalog, infer_catalog_type
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchPropertyException
from pyiceberg.utils.config import Config
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from icewright.catalogs.base import TableHandle
from icewright.catalogs.sql import SqlTable, database_failure
from icewright.errors import AccessError, InvalidRequestError, unknown_name
from icewright.runtime.environment import Environment
from icewright.storage.base import Storage


def _unsupported(name: str, kind: str) -> InvalidRequestError:
    return InvalidRequestError(f"Catalog '{name}' is of the kind '{kind}', which is not supported; only 'sql' is")


def _kind(name: str, properties: dict[str, Any]) -> str:
    if "type" in properties:
        return str(properties["type"]).lower()
    try:
        inferred = infer_catalog_type(name, properties)
    except ValueError:  # Its message repeats the address, which may hold a password.
        inferred = None
    if inferred is None:
        raise InvalidRequestError(f"Catalog '{name}' needs a 'type' and a 'uri' in its configuration")
    return str(inferred.value)


def configuration() -> Config:
    try:
        return Config()
    except Exception as error:  # The YAML parser's message quotes lines of the file, which may hold a secret.
        raise InvalidRequestError(f"The PyIceberg configuration cannot be parsed ({type(error).__name__})") from None


def load_catalog(name: str | None, table: str) -> Catalog:
    config = configuration()
    known = config.get_known_catalogs()
    chosen = name or config.get_default_catalog_name()
    properties: dict[str, Any] | None = config.get_catalog_config(chosen)
    if properties is None:
        if name and known:
            raise unknown_name("catalog", name, known)
        advice = f"Choose one with --catalog: {', '.join(known)}" if known else "Configure it in .pyiceberg.yaml"
        raise InvalidRequestError(
            f"'{table}' is not a directory, and there is no catalog '{chosen}' to look in. {advice}"
        )
    if (kind := _kind(chosen, properties)) != "sql":
        raise _unsupported(chosen, kind)
    try:
        return SqlCatalog(chosen, **{"init_catalog_tables": "false", **properties})
    except (ArgumentError, NoSuchPropertyException, ValueError):
        raise InvalidRequestError(f"Catalog '{chosen}' needs a database address as its 'uri'") from None
    except ImportError as error:
        raise InvalidRequestError(
            f"Catalog '{chosen}' needs a database driver that is not installed: {error}"
        ) from error
    except SQLAlchemyError as error:
        raise AccessError(database_failure(chosen, error)) from error


def table_in(catalog: Catalog, name: str, storage: Storage, environment: Environment) -> TableHandle:
    if not isinstance(catalog, SqlCatalog):
        raise _unsupported(catalog.name, type(catalog).__name__)
    return SqlTable(catalog.engine, catalog.name, name, storage, environment)
