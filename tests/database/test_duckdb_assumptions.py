"""What our SQL needs of DuckDB, though its manual does not promise it.

No code of duckrough runs here. If an upgrade fails a test, mend the file that its docstring names.
"""

import duckdb
import pyarrow as pa
import pytest


@pytest.fixture
def db():
    with duckdb.connect(config={"threads": 4}) as connection:
        yield connection


def test_a_macro_is_not_bound_at_creation_if_a_parameter_names_its_table(db):
    """macro.sql: `if(source IS NULL, x, x)` lets an export be imported without the UDFs."""
    macro = "CREATE MACRO m(source) AS TABLE WITH x AS (SELECT no_such_udf()) FROM query_table({})"
    with pytest.raises(duckdb.CatalogException, match="no_such_udf"):
        db.execute(macro.format("'x'"))
    db.execute(macro.format("if(source IS NULL, 'x', 'x')"))
    with pytest.raises(duckdb.CatalogException, match="no_such_udf"):
        db.execute("FROM m('t')")


def test_query_table_finds_a_cte_and_the_others_are_not_bound(db):
    """source_file.sql and inputs.py choose between CTEs by name."""
    query = """WITH unused AS (FROM no_such_table), used AS (SELECT 7)
        FROM query_table(if(true, 'used', 'unused'))"""
    assert db.sql(query).fetchall() == [(7,)]


def test_a_udf_can_write_a_query_with_a_cursor_and_is_asked_once(db):
    """source_file.sql: a second look at a file would cost a whole scan."""
    asked = []

    def write(name: str) -> str:
        with db.cursor() as cursor:
            asked.append(cursor.sql("SELECT 7").fetchall()[0][0])
        return f"SELECT {asked[-1]} AS x"

    db.create_function("write", write)
    query = "WITH f AS NOT MATERIALIZED (FROM query(write('a'))) FROM f AS a, query_table('f') AS b"
    assert (db.execute(query).fetchall(), asked) == ([(7, 7)], [7])


@pytest.mark.parametrize("keeps_order", [True, False])
@pytest.mark.parametrize("source", ["t", "t.parquet", "t.csv"])
def test_an_unordered_row_number_counts_in_the_order_of_the_source(
    db, tmp_path, source, keeps_order
):
    """source.sql and files/lines.sql. SQL has no other way to ask for that order."""
    db.execute("CREATE TABLE t AS SELECT range + 1 AS place FROM range(400_000)")
    if source != "t":
        source = str(tmp_path / source)
        db.execute(f"COPY t TO '{source}'")
    db.execute(f"SET preserve_insertion_order = {keeps_order}")
    query = """SELECT count_if(place = number)
        FROM (SELECT place, row_number() OVER () AS number FROM query_table(?))"""
    assert db.execute(query, [source]).fetchall() == [(400_000,)]


def test_a_reader_of_one_column_keeps_blank_lines(db, tmp_path):
    """files/lines.sql numbers lines as an editor does."""
    (tmp_path / "t").write_bytes(b'a,"\r\n\r\n\r\nb\r\n')
    query = """FROM read_csv(?, columns = {'line': 'VARCHAR'}, auto_detect = false, header = false,
        delim = '', quote = '', escape = '', strict_mode = false)"""
    assert db.execute(query, [str(tmp_path / "t")]).fetchall() == [
        ('a,"',),
        (None,),
        (None,),
        ("b",),
    ]


def test_a_branch_that_is_not_taken_raises_no_error(db):
    """call.sql, source.sql and files/ put `error` in one."""
    query = "SELECT if(range < 9, 1, error('no')), coalesce(range, error('no')) FROM range(1)"
    assert db.sql(query).fetchall() == [(1, 0)]


def test_an_error_of_null_is_null(db):
    """source.sql ends its scan only if the UDF gives a message."""
    query = "SELECT count(error(if(range = {}, 'stop', NULL))::VARCHAR) FROM range(9)"
    assert db.sql(query.format(9)).fetchall() == [(0,)]
    with pytest.raises(duckdb.InvalidInputException, match="stop"):
        db.sql(query.format(8)).fetchall()


def test_an_error_in_a_filter_is_raised_though_no_column_is_read(db):
    """bridge/files.py reports a file's fault so."""
    with pytest.raises(duckdb.InvalidInputException, match=r"stop$"):
        db.execute("SELECT count(*) FROM (SELECT 1 WHERE error('stop'))").fetchall()


def test_a_row_reaches_a_udf_with_its_names_in_their_case_and_order(db):
    """source.sql sends a table's alias as the row."""
    db.create_function(
        "names", lambda rows: pa.array([",".join(rows.type.names)]), None, "VARCHAR", type="arrow"
    )
    query = """SELECT names(r) FROM (SELECT 1 AS "b c", 2 AS A) AS r"""
    assert db.sql(query).fetchall() == [("b c,A",)]
