//! Statistics, tables, exports, charts and the HTML report.
