SELECT * FROM {{ ref('cars') }} WHERE id <= 300
