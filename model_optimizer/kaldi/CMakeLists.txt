tercet_add_importer(kaldi)
