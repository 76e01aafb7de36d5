// Built with service.go, it keeps the linker from turning heap samples off.
package main

import _ "net/http/pprof"
