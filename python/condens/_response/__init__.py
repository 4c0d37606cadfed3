"""What is decided about y, for both estimators.

- `support` says where y can lie: on the whole numbers or not, within which limits, and at which
  point masses. It also completes an estimator's law with them.
- `whole_numbers` says whether y is discrete, and in what steps.
- `masses` finds the point masses, and `caps` those that bound y at some x only.
- `tail` is the faint, heavy tail that keeps every score finite.
- `discrete_kernel` is the kernel on whole numbers, and `rounding` undoes a continuous y's ties.
"""
