;; SIMD scans for `byte_scanner.ts`. After a change, run `deno run -A scripts/build/compile_wasm.ts`.
;; The text starts at $start, and 96 spaces follow $end.
(module
  (memory (export "memory") 1)
  (data (i32.const 64) "\09\0a\0d\20\7f\c2\a0")

  ;; Returns the number of line feeds, or -1 if the text has a control character other than tab, LF and CR before LF.
  (func (export "countPlainLines") (param $start i32) (param $end i32) (result i32)
    (local $bytes v128) (local $next v128) (local $lineFeeds v128) (local $controls v128) (local $count i32)
    ;; Constants are loaded from memory, because the compiler would otherwise rebuild them in each iteration.
    (local $tab v128) (local $lf v128) (local $cr v128) (local $space v128) (local $del v128) (local $c2 v128) (local $a0 v128)
    (local.set $tab (v128.load8_splat (i32.const 64)))
    (local.set $lf (v128.load8_splat (i32.const 65)))
    (local.set $cr (v128.load8_splat (i32.const 66)))
    (local.set $space (v128.load8_splat (i32.const 67)))
    (local.set $del (v128.load8_splat (i32.const 68)))
    (local.set $c2 (v128.load8_splat (i32.const 69)))
    (local.set $a0 (v128.load8_splat (i32.const 70)))
    (loop $blocks
      (local.set $bytes (v128.load (local.get $start)))
      (local.set $next (v128.load offset=1 (local.get $start)))
      (local.set $lineFeeds (i8x16.eq (local.get $bytes) (local.get $lf)))
      (local.set $count (i32.add (local.get $count) (i32.popcnt (i8x16.bitmask (local.get $lineFeeds)))))
      (local.set $controls (v128.or (local.get $controls)
        (v128.or
          ;; C0 controls.
          (v128.andnot
            (i8x16.sub_sat_u (local.get $space) (local.get $bytes))
            (v128.or
              (v128.or (local.get $lineFeeds) (i8x16.eq (local.get $bytes) (local.get $tab)))
              (v128.and (i8x16.eq (local.get $bytes) (local.get $cr)) (i8x16.eq (local.get $next) (local.get $lf)))))
          ;; DEL, and C1 controls in UTF-8.
          (v128.or
            (i8x16.eq (local.get $bytes) (local.get $del))
            (v128.and (i8x16.eq (local.get $bytes) (local.get $c2)) (i8x16.gt_s (local.get $a0) (local.get $next)))))))
      (br_if $blocks (i32.lt_u (local.tee $start (i32.add (local.get $start) (i32.const 16))) (local.get $end))))
    (select (i32.const -1) (local.get $count) (v128.any_true (local.get $controls))))

  ;; Returns whether the text contains the $length bytes at address 0. $length is from 1 to 64.
  ;; Only positions at which the first and last bytes match are compared in full.
  (func (export "contains") (param $start i32) (param $end i32) (param $length i32) (result i32)
    (local $first v128) (local $last v128) (local $lastIndex i32) (local $candidates i32) (local $index i32)
    (local.set $first (v128.load8_splat (i32.const 0)))
    (local.set $last (v128.load8_splat (local.tee $lastIndex (i32.sub (local.get $length) (i32.const 1)))))
    (loop $blocks
      (local.set $candidates (i32.or
        (i8x16.bitmask (v128.and
          (i8x16.eq (local.get $first) (v128.load (local.get $start)))
          (i8x16.eq (local.get $last) (v128.load (i32.add (local.get $start) (local.get $lastIndex))))))
        (i32.shl
          (i8x16.bitmask (v128.and
            (i8x16.eq (local.get $first) (v128.load offset=16 (local.get $start)))
            (i8x16.eq (local.get $last) (v128.load offset=16 (i32.add (local.get $start) (local.get $lastIndex))))))
          (i32.const 16))))
      (if (local.get $candidates) (then
        (loop $positions
          (local.set $index (local.get $lastIndex))
          (loop $comparison
            (if (i32.eqz (local.get $index)) (then (return (i32.const 1))))
            (local.set $index (i32.sub (local.get $index) (i32.const 1)))
            (br_if $comparison (i32.eq
              (i32.load8_u (local.get $index))
              (i32.load8_u (i32.add (i32.add (local.get $start) (i32.ctz (local.get $candidates))) (local.get $index))))))
          (local.set $candidates (i32.and (local.get $candidates) (i32.sub (local.get $candidates) (i32.const 1))))
          (br_if $positions (local.get $candidates)))))
      (br_if $blocks (i32.lt_u (local.tee $start (i32.add (local.get $start) (i32.const 32))) (local.get $end))))
    (i32.const 0)))
