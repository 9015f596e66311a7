// An HTTPS server on port 8443: server sleep|compute DURATION
// GetCertificate sleeps or computes for that long.
package main

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"
)

func threadTime() time.Duration {
	const thread = 1 // RUSAGE_THREAD
	var usage syscall.Rusage
	syscall.Getrusage(thread, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func compute(duration time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadTime() + duration; threadTime() < end; {
	}
}

func main() {
	spend := map[string]func(time.Duration){"sleep": time.Sleep, "compute": compute}[os.Args[1]]
	duration, err := time.ParseDuration(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	certificate, err := tls.LoadX509KeyPair("p256.pem", "p256.pem")
	if err != nil {
		log.Fatal(err)
	}
	choose := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		spend(duration)
		return &certificate, nil
	}
	server := http.Server{
		Addr:      ":8443",
		TLSConfig: &tls.Config{GetCertificate: choose},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}
