"""Formulas as postfix tokens: operators, validity, text and the compiled evaluator."""
