"""One expression tree for the short form and for Avouch, and its compiler."""
