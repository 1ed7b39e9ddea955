-- Triggers fire in the order of their names. Without REFERENCING they also allow upserts.
CREATE TRIGGER ${name} AFTER ${event} ON ${table} FOR EACH STATEMENT
${statement}
