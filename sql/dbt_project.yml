name: catenc
version: "0.2.0"
config-version: 2
require-dbt-version: [">=1.11.0", "<3.0.0"]
macro-paths: [macros]
