"""Plain kernel densities, on arrays that have been checked. Import from the modules.

`sums` adds up kernels over the whole space, `domains` folds them into bounds and periods, `plain`
joins the two, and `bandwidths` chooses their widths. Only the last needs SciPy.
"""
