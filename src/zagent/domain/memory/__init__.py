"""Memory entries, Recall's ranking and Guard's audits."""
