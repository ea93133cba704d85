{# Adapter differences that are not SQL expressions. Those are in generated/. #}

{# Raises only when the model runs, so that the rest of the project still parses and builds. #}
{% macro _reject_adapter(macro_name) -%}
    {%- if execute -%}
        {{ exceptions.raise_compiler_error(
            "catenc: The package has no SQL for the adapter " ~ target.type ~ ". Fit in Python and write the models with `catenc dbt`,"
            ~ " or add the adapter by defining the macro " ~ target.type ~ "__" ~ macro_name ~ " in your project."
        ) }}
    {%- endif -%}
{%- endmacro %}


{% macro _check_adapter() %}
    {% do adapter.dispatch('catenc_check_adapter', 'catenc')() %}
{% endmacro %}

{% macro default__catenc_check_adapter() %}{% endmacro %}

{# dbt would dispatch Redshift to the PostgreSQL macros, whose functions it lacks. #}
{% macro redshift__catenc_check_adapter() %}
    {% do catenc._reject_adapter('catenc_check_adapter') %}
{% endmacro %}


{#
    has_case_sensitive_names: quoted identifiers that differ only in letter case are different columns.
    has_fixed_view_types: a column's type cannot change while a view reads it.
#}
{% macro _get_capabilities() %}
    {{ return(adapter.dispatch('catenc_get_capabilities', 'catenc')()) }}
{% endmacro %}

{% macro default__catenc_get_capabilities() %}
    {{ return({'has_case_sensitive_names': false, 'has_fixed_view_types': false}) }}
{% endmacro %}

{% macro postgres__catenc_get_capabilities() %}
    {{ return({'has_case_sensitive_names': true, 'has_fixed_view_types': true}) }}
{% endmacro %}


{# PostgreSQL's JIT compiler takes seconds over the type tests, most of whose branches never run. #}
{% macro _disable_jit() %}
    {% do adapter.dispatch('catenc_disable_jit', 'catenc')() %}
{% endmacro %}

{% macro default__catenc_disable_jit() %}{% endmacro %}

{% macro postgres__catenc_disable_jit() %}
    {% do config(pre_hook='SET LOCAL jit = off') %}
{% endmacro %}


{% macro _analyze_table(table) %}
    {% do adapter.dispatch('catenc_analyze_table', 'catenc')(table) %}
{% endmacro %}

{% macro default__catenc_analyze_table(table) %}{% endmacro %}

{% macro postgres__catenc_analyze_table(table) %}
    {% call statement('analyze') %}ANALYZE {{ table }}{% endcall %}
{% endmacro %}


{# Replaces only the rows, because DROP TABLE cascades to dependent views in PostgreSQL. #}
{% macro _overwrite_rows(table, source_table) %}
    {% do adapter.dispatch('catenc_overwrite_rows', 'catenc')(table, source_table) %}
{% endmacro %}

{% macro default__catenc_overwrite_rows(table, source_table) %}
    {% call statement('clear') %}DELETE FROM {{ table }}{% endcall %}
    {% call statement('fill') %}INSERT INTO {{ table }} SELECT * FROM {{ source_table }}{% endcall %}
{% endmacro %}

{% macro spark__catenc_overwrite_rows(table, source_table) %}
    {% call statement('overwrite') %}INSERT OVERWRITE TABLE {{ table }} SELECT * FROM {{ source_table }}{% endcall %}
{% endmacro %}

{% macro postgres__catenc_overwrite_rows(table, source_table) %}
    {% do catenc._ensure_replica_identity(table) %}
    {% do catenc.default__catenc_overwrite_rows(table, source_table) %}
{% endmacro %}


{# DELETE on a published table needs a replica identity. ALTER TABLE blocks readers, so it runs only if needed. #}
{% macro _ensure_replica_identity(table) %}
    {% call statement('lacks_replica_identity', fetch_result=true) %}
        SELECT 1 FROM pg_class
        WHERE oid = to_regclass({{ catenc._quote_text(table.render()) }})
          AND relreplident IN ('d', 'n')
          AND (relnamespace, relname) IN (SELECT to_regnamespace(quote_ident(schemaname)), tablename FROM pg_publication_tables)
    {% endcall %}
    {% if load_result('lacks_replica_identity').table.rows | length %}
        {% call statement('replica_identity') %}ALTER TABLE {{ table }} REPLICA IDENTITY FULL{% endcall %}
    {% endif %}
{% endmacro %}
