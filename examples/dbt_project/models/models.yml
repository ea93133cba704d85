version: 2
models:
  - name: cars_new
    description: Cars to encode. If they have drifted from the fit, `dbt build` makes no features of them.
    data_tests:
      - catenc.no_drift:
          arguments:
            fit: ref('car_encodings')
    columns:
      - name: make
        data_tests:
          - catenc.unseen_share:
              arguments:
                fit: ref('car_encodings')
                max_unseen: 0.1
  - name: car_encodings
    description: The frozen fit, made in the warehouse.
  - name: car_features
    description: New cars, through that fit.
  - name: car_training
    description: The training cars. None sees its own price.
  - name: car_ranks
    description: The training cars, encoded by Polars in a Python model.
