"""Tables, columns, times and scalars: the only place that checks input."""
