{{ config(materialized='table') }}

SELECT * FROM read_csv('../quickstart/cars.csv')
