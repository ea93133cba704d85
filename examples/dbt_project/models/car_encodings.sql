{{ catenc.fit(ref('cars_train'), recipe=car_recipe()) }}
