{% macro car_recipe() %}
    {{ return({
        "target": "price",
        "holdout": {"method": "folds", "n": 5, "key": "id"},
        "encode": [
            {"method": "target", "columns": ["make"]},
            {"method": "count", "columns": ["make"]},
            {"method": "one_hot", "columns": ["drive_wheels"], "levels": ["4wd", "fwd", "rwd"], "drop": "first"},
        ],
    }) }}
{% endmacro %}
