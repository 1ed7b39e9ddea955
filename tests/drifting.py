"""Tables whose causes are known."""

import numpy as np
import pyarrow as pa


def rows(size, causes="ab", seed=0, is_number=False):
    """The target follows the sum of the columns that `causes` names."""
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=size) for name in "abcde"}
    signal = sum(columns[name] for name in causes) + random.normal(size=size) / 2
    columns["site"] = random.choice(["north", "south", "west"], size)
    return pa.table(columns | {"target": signal if is_number else np.where(signal > 0, "y", "n")})


def cells(table, name):
    return np.array(table[name])


def changed(table, **columns):
    """With other cells in some columns. A new column comes first."""
    for name, values in columns.items():
        if name in table.column_names:
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        else:
            table = table.add_column(0, name, pa.array(values))
    return table


def with_rare_class(table, share=0.1):
    """The same causes, but only a share of the rows of class 'y'."""
    is_drawn = np.random.default_rng(0).random(len(table)) < share
    return table.filter(pa.array(is_drawn | (cells(table, "target") == "n")))
