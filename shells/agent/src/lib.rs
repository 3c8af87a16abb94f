//! An agent runtime that admits, sandboxes, budgets and records every action.
