"""A port, one step at a time, as ported/<family>/tour/<op>.yaml tells it."""
