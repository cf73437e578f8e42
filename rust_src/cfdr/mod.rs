//! Conditional false discovery rate (Liley and Wallace 2021).
