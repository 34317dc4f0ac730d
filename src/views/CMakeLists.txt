sonde_module(views USES base util os experiment query PACKAGES jansson)
