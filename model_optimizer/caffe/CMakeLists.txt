tercet_add_importer(caffe protobuf::libprotobuf)
