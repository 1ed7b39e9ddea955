"""Keeps a table's reduct or selection current: the commands, the refresh and the triggers."""
