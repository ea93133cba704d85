{{ catenc.fit_transform(ref('cars_train'), recipe=car_recipe()) }}
