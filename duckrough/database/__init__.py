"""The SQL functions: their declarations, their macros and the UDFs behind them."""
