// RUN: resass-opt %s --split-input-file --verify-diagnostics

sass.function @overwritten sm_90 attributes {version = 1 : i32} {
  %a = sass.mov d = R0, b = 1 <stall 4>
  // expected-note @+1 {{R0 holds this value instead}}
  %b = sass.mov d = R0, b = 2 <stall 4>
  // expected-error @+1 {{uses a value that is not in R0}}
  %c = sass.mov d = R1, b = R0(%a) <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @overwritten_on_the_back_edge sm_90 attributes {version = 1 : i32} {
  %a = sass.mov d = R0, b = 1 <stall 4>
  sass.fallthrough ^loop
^loop:
  // expected-error @+1 {{uses a value that is not in R0}}
  %b = sass.mov d = R1, b = R0(%a) <stall 4>
  // expected-note @+1 {{R0 holds this value instead}}
  %c = sass.mov d = R0, b = 2 <stall 4>
  sass.bra to ^loop <stall 5>
}

// -----

sass.function @another_register sm_90 attributes {version = 1 : i32} {
  // expected-note @+1 {{prior use here}}
  %a = sass.mov d = R0, b = 1 <stall 4>
  // expected-error @+1 {{'!sass.R2' vs '!sass.R0'}}
  %b = sass.mov d = R1, b = R2(%a) <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @no_copy_on_an_edge sm_90 attributes {version = 1 : i32} {
  %a = sass.mov d = R0, b = 1 <stall 4>
  // expected-error @+1 {{type mismatch for bb argument}}
  sass.fallthrough ^next[R0(%a)]
^next(%b: !sass.R1):
  sass.exit <stall 5>
}

// -----

sass.function @overwritten_by_a_callee sm_90 attributes {version = 1 : i32} {
  %link = sass.mov d = R4, b = 0x20 <stall 4> at 0x0 {return_address}
  // expected-error @+1 {{must list R9 under 'writes'}}
  sass.call "REL.NOINC" target = label 0x30 reads[R4(%link)] <stall 5> at 0x10
  sass.exit <stall 5> at 0x20
^callee(%low: !sass.R4, %high: !sass.R5):
  %added = sass.mov d = R9, b = 1 <stall 4>
  sass.ret "REL.NODEC" a = R4(%low, %high), target = label 0 <stall 5> at 0x30
}

// -----

sass.function @waits_on_one_path sm_90 attributes {version = 1 : i32} {
^entry(%p: !sass.P0):
  %a = sass.lds d = R0, address = [RZ] <stall 2, write 3>
  sass.bra if P0(%p) to ^join next ^wait <stall 5>
^wait:
  sass.nop <stall 1, wait 3>
  sass.fallthrough ^join
^join:
  // expected-error @+1 {{reads R0 before `LDS R0, [RZ] ;` is known to have written it: add 'wait 3'}}
  %b = sass.mov d = R1, b = R0(%a) <stall 4, wait 2>
  sass.exit <stall 5>
}

// -----

sass.function @no_scoreboard sm_90 attributes {version = 1 : i32} {
  %a = sass.mufu "RCP" d = R0, b = RZ <stall 2>
  // expected-error @+1 {{give that a 'write' scoreboard}}
  %b = sass.mov d = R1, b = R0(%a) <stall 4, wait 0 1 2 3 4 5>
  sass.exit <stall 5>
}

// -----

sass.function @unknown_modifier sm_90 attributes {version = 1 : i32} {
  // expected-error @+1 {{FAST}}
  %a = sass.fadd "FAST" d = R0, a = RZ, b = RZ <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @wide_immediate sm_90 attributes {version = 1 : i32} {
  // expected-error @+1 {{'b'}}
  %a = sass.mov d = R0, b = 0x100000000 <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @half_a_pair sm_90 attributes {version = 1 : i32} {
^entry(%low: !sass.R2):
  // expected-error @+1 {{operand 'b' takes 2 values, not 1}}
  sass.sts "64" address = [RZ], b = R2(%low) <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @no_old_value sm_90 attributes {version = 1 : i32} {
^entry(%p: !sass.P0):
  // expected-error @+1 {{'else' takes 1 values, not 0}}
  %a = sass.mov d = R0, b = 1 if P0(%p) <stall 4>
  sass.exit <stall 5>
}

// -----

sass.function @next_is_not_next sm_90 attributes {version = 1 : i32} {
^entry(%p: !sass.P0):
  // expected-error @+1 {{'next' must name the block that follows}}
  sass.exit if P0(%p) next ^far <stall 5>
^near:
  sass.exit <stall 5>
^far:
  sass.exit <stall 5>
}

// -----

sass.function @copied_line sm_90 attributes {version = 1 : i32} {
  sass.nop <stall 1> at 0x0
  // expected-error @+1 {{repeats an address}}
  sass.exit <stall 5> at 0x0
}

// -----

sass.function @generic_form sm_90 attributes {version = 1 : i32} {
  // expected-error @+1 {{has results that are not in the registers that it writes}}
  %a = "sass.mov"() {instruction = #sass.instruction<sm_90 MOV d = R0, b = 1 <stall 4>>} : () -> !sass.R1
  sass.exit <stall 5>
}
