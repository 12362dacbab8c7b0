"""Association rules, and the recommendations that follow from them."""
