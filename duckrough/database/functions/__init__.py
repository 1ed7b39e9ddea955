"""Every SQL function. Each module here is a topic, with declarations beside their bodies.

Macros, the command line and the reference follow from the declarations. Connecting loads them all,
so a body imports the large parts that only it needs.
"""

from importlib import import_module
from pkgutil import iter_modules

from duckrough.database.functions.declaration import Function

FUNCTIONS = {
    item.name: item
    for topic in iter_modules(__path__)
    for item in vars(import_module(f"{__name__}.{topic.name}")).values()
    if isinstance(item, Function)
}
# The others have no summary and no macro: only triggers and commands call them.
PUBLIC_FUNCTIONS = {name: function for name, function in FUNCTIONS.items() if function.summary}
