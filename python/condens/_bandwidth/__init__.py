"""The choice of bandwidths. All but `choice`, `values` and the criteria work on plain arrays."""
