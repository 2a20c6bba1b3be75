// Shop is a REST API for trying the manual's tasks. It has one order, A-1042,
// which it keeps in memory, and it accepts any bearer token.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

//go:embed openapi.yaml
var document []byte

type order struct {
	Number   string `json:"order"`
	Paid     int    `json:"paid_cents"`
	Refunded int    `json:"refunded_cents"`
}

type shop struct {
	mu    sync.Mutex
	order order
}

// serve answers with the order, after refunding part of it if the request is a POST.
func (s *shop) serve(w http.ResponseWriter, r *http.Request) {
	var refund struct{ Cents int }
	if r.Method == http.MethodPost && (json.NewDecoder(r.Body).Decode(&refund) != nil || refund.Cents < 1) {
		http.Error(w, "cents must be 1 or more", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
		http.Error(w, "send a bearer token", http.StatusUnauthorized)
	case r.PathValue("order") != s.order.Number:
		http.Error(w, "there is no such order", http.StatusNotFound)
	case refund.Cents > s.order.Paid-s.order.Refunded:
		http.Error(w, "that is more than is left to refund", http.StatusConflict)
	default:
		s.order.Refunded += refund.Cents
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.order)
	}
}

func main() {
	address := flag.String("listen", "127.0.0.1:8090", "the `address` to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The shop is at http://%s\n", listener.Addr())

	s := &shop{order: order{Number: "A-1042", Paid: 10000}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(document) })
	mux.HandleFunc("GET /orders/{order}", s.serve)
	mux.HandleFunc("POST /orders/{order}/refunds", s.serve)
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
