SELECT name, decision, fitted_at, objects, options, held_out, scores, expression, form FROM __rough.models
