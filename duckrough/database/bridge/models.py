"""How a macro brings a stored model to Python, which keeps it loaded while it is in use."""

from typing import TYPE_CHECKING

import pyarrow as pa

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
from duckrough.store.models import MODEL_PAGES, no_such_model
from duckrough.store.pages import joined_pages

if TYPE_CHECKING:
    from duckrough.predict.stored.model import Model

loaded: Parking["Model"] = Parking()  # By revision.


def model_inputs() -> Inputs:
    # The transaction's id makes DuckDB bind a prepared statement anew.
    where = "current_database(), current_transaction_id()"
    query = f"""FROM query(__rough_model_query("model", {where}))"""
    definition = f"__rough_model AS MATERIALIZED ({query}),"
    return Inputs({"model": "__rough_packed_model"}, ["__rough_model"], definition)


@udf("__rough_model_query", pa.string(), has_effects=False)
def _query(name: object, catalog: str, transaction: int) -> str:
    """It must bind where no model was ever stored, and on a read-only file of format 3."""
    query = "SELECT {'stored': NULL::BOOLEAN} AS __rough_packed_model"
    if name is None:
        return query
    store, chosen = identifier(catalog, STORE), literal(query)
    own = f"SELECT *, generation AS revision FROM {store}.pages WHERE table_id = {MODEL_PAGES}"
    for sign, pages in (
        (f"FROM {store}.model_pages", f"{store}.model_pages"),
        (f"SELECT form FROM {store}.models", f"({own})"),
    ):
        query = read_sql("model", store=store, pages=pages, name=literal(str(name)))
        chosen = f"if({binds(sign)}, {literal(query)}, {chosen})"
    return f"FROM query({chosen})"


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
