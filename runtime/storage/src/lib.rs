//! One object's SQLite database.
