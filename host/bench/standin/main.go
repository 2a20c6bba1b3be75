// Command standin is the benchmarks' bare net/http server: the echo that
// caphost is measured against, and the upstream that providers fetch from.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

func main() {
	listen := flag.String("listen", "", "the address")
	fixed := flag.String("fixed", "", "a file to answer /fixed with")
	flag.Parse()

	http.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		var message any
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(message)
	})
	if *fixed != "" {
		body, err := os.ReadFile(*fixed)
		if err != nil {
			log.Fatal(err)
		}
		http.HandleFunc("/fixed", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			send(w, body)
		})
	}
	items := catalogue()
	http.HandleFunc("/items", func(w http.ResponseWriter, _ *http.Request) { send(w, items) })
	http.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(5 * time.Second)
		send(w, items)
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func send(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

// catalogue is 1.5 KB of JSON.
func catalogue() []byte {
	items := make([]string, 10)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":%d,"name":"Item number %d","price":%d.5,"in_stock":true,"summary":"One of the ten things in this catalogue, with a short line about itself."}`, 1000+i, i, 20+i)
	}
	return []byte(`{"total":10,"items":[` + strings.Join(items, ",") + `]}`)
}
