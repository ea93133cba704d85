SELECT * EXCLUDE (price) FROM {{ ref('cars') }} WHERE id > 300
