"""How a macro brings a stored model to Python, which keeps it loaded while it is in use."""

from typing import TYPE_CHECKING

import pyarrow as pa

from duckrough.database.bridge.links import link_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.udf import binds, udf
from duckrough.errors import RoughError, shown
from duckrough.runtime.parking import Parking
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.sql.inputs import Inputs
from duckrough.sql.names import identifier, literal
from duckrough.sql.templates import read_sql
from duckrough.store.entry import STORE
from duckrough.store.head import Damaged
from duckrough.store.models import ModelStore, no_such_model
from duckrough.store.pages import joined_pages

if TYPE_CHECKING:
    from duckrough.predict.stored.model import Model

loaded: Parking["Model"] = Parking()  # By revision.


def model_inputs() -> Inputs:
    # The transaction's id makes DuckDB bind a prepared statement anew.
    where = "__rough_database(), current_database(), current_transaction_id()"
    query = f"""FROM query(__rough_model_query("model", {where}))"""
    definition = f"__rough_model AS MATERIALIZED ({query}),"
    return Inputs({"model": "__rough_packed_model"}, ["__rough_model"], definition)


@udf("__rough_model_query", pa.string(), has_effects=False)
def _query(name: object, token: int, catalog: str, transaction: int) -> str:
    """It must bind even where no model was ever stored."""
    absent = "SELECT {'stored': NULL::BOOLEAN} AS __rough_packed_model"
    if name is None:
        return absent
    query = read_sql("model", store=identifier(catalog, STORE), name=literal(str(name)))
    if (cursor := link_of(token).cursor()) is None:
        has_tables = binds(f"FROM {identifier(catalog, STORE, 'models')}")
        return f"FROM query(if({has_tables}, {literal(query)}, {literal(absent)}))"
    with cursor:
        return query if ModelStore(cursor, catalog).exists() else absent


def model_of(request: Request) -> "Model":
    from duckrough.predict.stored.loading import from_bytes

    name, packed = request.options.model, request.fields["model"]
    if name is None:
        raise RoughError("give model := with the name that rough_fit was given")
    if (stored := plain_value(packed["stored"])) is None:
        raise no_such_model(name)
    if (model := loaded.find(stored["revision"])) is None:
        chunks = [plain_array(packed["pages"].values)] if packed["pages"].is_valid else []
        try:
            model = from_bytes(joined_pages(chunks, stored["checksum"]).tobytes())
        except Damaged:
            raise RoughError(f"the model {shown(name)} is damaged; fit it again") from None
        loaded.put(stored["revision"], model)
    return model


@udf("__rough_lacks_model", pa.bool_())
def _lacks(revision: int | None) -> bool:
    return revision is not None and loaded.find(revision) is None
