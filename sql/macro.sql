-- Every function is a table macro, since Python cannot define table functions.
-- The macro's own names start with __rough_, so that they hide none of the user's.
CREATE OR REPLACE ${temporary} MACRO ${name}(${parameters}) AS TABLE
${body};
COMMENT ON MACRO TABLE ${name} IS ${comment};
