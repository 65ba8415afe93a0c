"""Cross-validation and searches, under the names that scikit-learn gives them."""
