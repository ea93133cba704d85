cars:
  target: local
  outputs:
    local:
      type: duckdb
      path: cars.duckdb
