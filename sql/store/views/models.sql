SELECT name, decision, fitted_at, objects, options, held_out, scores, expression FROM __rough.models
