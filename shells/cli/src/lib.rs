//! An agent that you can hand real authority.
