"""The attributes that predict the decision."""
