sonde_prefer_archives(archives CALL json_dumps LIBRARIES jansson)
sonde_module(views USES base util os experiment query LIBRARIES ${archives})
