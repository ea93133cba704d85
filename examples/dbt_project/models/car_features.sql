{{ catenc.transform(ref('cars_new'), fit=ref('car_encodings'), recipe=car_recipe()) }}
