from support.host import import_host

import_host()
