"""The public estimators. No layer below this one needs scikit-learn."""
