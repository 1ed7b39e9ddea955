-- For patterns that need a dot or a slash. DuckDB compiles one each time that it binds a macro,
-- so a name without those gets a trivial one that it cannot match.
regexp_full_match(${source}, if(translate(${source}, './\', '') = ${source}, '/', ${pattern}))
