"""The search for a formula: its normal form, its edits, and the rounds that apply them."""
