{% macro fit_transform(relation, recipe, columns=none) -%}
{%- set plan = catenc._build_plan(recipe) -%}
{%- set held_out_prefixes = catenc._list_held_out_prefixes(plan) -%}
{%- set joins, values = [], [] -%}
{%- do catenc._require_stable_codes(plan) -%}
{%- do catenc._disable_jit() -%}
{{ catenc._register_duration_check([relation], plan.holdout) if held_out_prefixes -}}
WITH {{ catenc._build_aggregation_ctes(plan, catenc._get_training_rows(relation), plan.holdout if held_out_prefixes) }}
{%- if held_out_prefixes %}
{{ catenc._build_visible_total_ctes(plan) }}
{%- endif %}
{%- for spec in plan.specs %}
{%- set is_held_out, alias = spec.cte_prefix in held_out_prefixes, 'm' ~ loop.index %}
{{ catenc._build_cell_cte(plan, spec, is_held_out) }}
{%- if catenc._has_level_groups(spec) or not is_held_out %}
{{ catenc._build_level_mapping_ctes(plan, spec) }}
{%- endif %}
{{ catenc._build_held_out_ctes(plan, spec) if is_held_out else catenc._build_mapping_ctes(spec) }}
{{ catenc._build_value_cte(spec, is_held_out) }}{{ ',' if not loop.last }}
{% set level = catenc._build_level(spec, catenc._list_part_columns(plan, spec.columns, spec.options.normalize)) %}
{%- do joins.append(catenc._build_value_join(spec, level, alias, is_held_out)) %}
{%- do values.append(alias ~ '.value') %}
{%- endfor %}
{{ catenc._build_feature_select(plan, relation, columns, plan.excluded, {'__slot': catenc._assign_slot(plan)} if held_out_prefixes else {}, joins, values) }}
{%- endmacro %}


{# In a microbatch model a ref is one batch. The statistics need every row. #}
{% macro _get_training_rows(relation) %}
    {% if not (execute and model.batch) or flags.EMPTY %}
        {{ return(relation) }}
    {% elif relation is string and '(' in relation %}
        {{ exceptions.raise_compiler_error(
            "catenc: In a microbatch model, the rows of fit_transform and history= must be a ref or a source, since a subquery holds only one batch."
        ) }}
    {% endif %}
    {{ return(catenc._render_unfiltered(relation)) }}
{% endmacro %}


{# An incremental model keeps old rows, so a level's code must not depend on the rows of one run. #}
{% macro _require_stable_codes(plan) %}
    {% for spec in plan.specs if execute and model.config.materialized == 'incremental' and not spec.statistical %}
        {% if spec.has_pooling or spec.options.missing == 'mode' or (spec.method == 'ordinal' and not spec.levels) %}
            {{ exceptions.raise_compiler_error(
                "catenc: " ~ spec.class_name ~ " of " ~ spec.key_description ~ " takes its codes from the data, so each run of the incremental model "
                ~ model.name ~ ' could assign other codes. List its levels, without pooling or missing="mode",'
                ~ " or use catenc.fit and catenc.transform."
            ) }}
        {% endif %}
    {% endfor %}
{% endmacro %}


{# Never null, so that the null level matches in an equi-join. #}
{% macro _build_join_key(level) -%}
    COALESCE('=' || {{ level }}, '')
{%- endmacro %}


{# The `cte_prefix` of each spec whose statistics the holdout restricts. #}
{% macro _list_held_out_prefixes(plan) %}
    {% if plan.holdout is none %}
        {{ return([]) }}
    {% endif %}
    {% set specs = plan.specs | selectattr('statistical' if plan.holdout.method == 'past' else 'supervised') | list %}
    {% if specs and plan.holdout.reads is none %}
        {% do catenc._reject_recipe(
            'Rows in SQL have no position to assign folds by. Give the holdout a key, such as a row or customer id:'
            ~ ' "holdout": {"method": "folds", "key": "id"}'
        ) %}
    {% endif %}
    {% for spec in specs if plan.holdout.method == 'past' %}
        {% for option in ('min_count', 'min_share', 'max_levels', 'missing') if spec.options[option] not in (none, 'level', 'null', 'error') %}
            {% do catenc._reject_recipe(
                spec.class_name ~ " cannot take " ~ option ~ "=" ~ catenc._format_value(spec.options[option])
                ~ ' under the holdout "past": later rows would change the features of earlier rows. Remove it, or use levels or merge'
            ) %}
        {% endfor %}
    {% endfor %}
    {{ return(specs | map(attribute='cte_prefix') | list) }}
{% endmacro %}
