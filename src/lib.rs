//! A Redis module for flash sales.
