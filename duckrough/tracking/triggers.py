"""The statements of a fold. They are the bodies of the triggers, and a refresh runs them too."""

from duckrough.sql.inputs import Inputs, handover, source_inputs
from duckrough.sql.names import TableName, identifier, literal
from duckrough.sql.templates import read_sql, read_statements
from duckrough.tracking.state import FORMAT_VERSION, Entry

TRIGGER_PREFIX = f"rough_v{FORMAT_VERSION}_"
_CURRENT_CATALOG = """'"' || replace(current_database(), '"', '""') || '".'"""
_EVENTS = ("insert", "update", "delete")
_STEPS = ("fold", "objects", "history", "state", "clear")
TRIGGER_COUNT = len(_EVENTS) * len(_STEPS)


def stored_inputs(
    tables: str, objects: str, is_this_table: str, table_id: str, ahead: bool = False
) -> Inputs:
    """The strings are SQL expressions."""
    hold, objects_field = handover("objects", ahead)
    definitions = read_sql(
        "tracking/stored",
        tables=tables,
        objects=objects,
        is_this_table=is_this_table,
        table_id=table_id,
        hold=hold,
    )
    fields = {"tracked": "__rough_tracked", objects_field: "__rough_objects"}
    return Inputs(fields, ["__rough_stored", "__rough_entry"], definitions)


def fold_statements(
    table: TableName, entry: Entry, rebuild: bool = False, in_trigger: bool = False
) -> list[str]:
    def readable(schema: str, name: str) -> str:
        if not in_trigger:
            return literal(identifier(table.catalog, schema, name))
        # A stored catalog name breaks under another alias, and none at all finds TEMP tables.
        return f"{_CURRENT_CATALOG} || {literal(identifier(schema, name))}"

    # In a database that is itself called rough, the bare schema name is ambiguous.
    is_bare = in_trigger and table.catalog.lower() != "rough"
    rough = "rough" if is_bare else identifier(table.catalog, "rough")
    table_id = str(entry.table_id)
    inputs = (
        source_inputs(
            readable(table.schema, table.table),
            str(entry.options.max_objects),
            is_tracked=True,
            ahead=True,
        )
        + stored_inputs(
            readable("rough", "tracked_tables"),
            readable("rough", "tracked_objects"),
            f"table_id = {table_id}",
            table_id,
            ahead=True,
        )
        + Inputs({"rebuild": str(rebuild)})
    )
    applying = read_statements("tracking/apply", rough=rough, table_id=table_id)
    return [f"INSERT INTO {rough}.tracked_changes\n{inputs.call('fold')}", *applying]


def trigger_definitions(table: TableName, entry: Entry) -> dict[str, str]:
    statements = fold_statements(table, entry, in_trigger=True)
    definitions = {}
    for event in _EVENTS:
        for number, (step, statement) in enumerate(zip(_STEPS, statements, strict=True), 1):
            name = f"{TRIGGER_PREFIX}{entry.table_id}_{event}_{number}_{step}"
            definitions[name] = read_sql(
                "tracking/trigger",
                name=name,
                event=event.upper(),
                table=table.sql,
                statement=statement,
            )
    return definitions
