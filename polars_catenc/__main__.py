from polars_catenc.cli import main

main()
